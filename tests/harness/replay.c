/* Stands in for libFuzzer's main: gives a fuzz target each file named, once. */
#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
__attribute__((weak)) int LLVMFuzzerInitialize(int *argc, char ***argv);

static void replay(const char *path)
{
	FILE *file = fopen(path, "rb");
	struct stat status;

	if (!file || fstat(fileno(file), &status) < 0)
		err(2, "%s", path);
	/* Exactly the file's size, so that ASan sees a read past its end. */
	size_t size = status.st_size;
	uint8_t *data = malloc(size);
	if (!data || fread(data, 1, size, file) != size)
		err(2, "%s", path);
	fclose(file);

	fprintf(stderr, "replaying %s\n", path);
	LLVMFuzzerTestOneInput(data, size);
	free(data);
}

int main(int argc, char **argv)
{
	if (LLVMFuzzerInitialize)
		LLVMFuzzerInitialize(&argc, &argv);
	for (int i = 1; i < argc; i++)
		replay(argv[i]);
	return 0;
}
