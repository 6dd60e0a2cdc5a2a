/*
 * Causes a known number of page faults, signals, packets and sleeps, and prints the address of the
 * pages. The packets go over the loopback interface of a network namespace of its own.
 */
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "workload.h"

#define TIMES 5
#define PAGE 4096L
#define PAYLOAD 333
#define SLEEP_US 200000

static void fault(void)
{
	volatile char *pages = mmap(NULL, PAGE * 2 * TIMES, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	MUST(pages != MAP_FAILED);
	for (int i = 0; i < TIMES; i++)
		pages[PAGE * 2 * i] = pages[PAGE * (2 * i + 1)];
	printf("%p\n", (void *)pages);
}

static void ignore(int signal)
{
}

static void send_packets(void)
{
	struct sockaddr_in address = { AF_INET, htons(9), { htonl(INADDR_LOOPBACK) } };
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	char payload[PAYLOAD] = { 0 };

	MUST(!unshare(CLONE_NEWNET));
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	MUST(!ioctl(fd, SIOCSIFFLAGS, &loopback));
	MUST(!bind(fd, (struct sockaddr *)&address, sizeof(address)));
	MUST(!connect(fd, (struct sockaddr *)&address, sizeof(address)));
	for (int i = 0; i < TIMES; i++)
		MUST(send(fd, payload, PAYLOAD, 0) == PAYLOAD && recv(fd, payload, PAYLOAD, 0) > 0);
}

int main(void)
{
	fault();
	MUST(signal(SIGUSR1, ignore) != SIG_ERR);
	for (int i = 0; i < TIMES; i++) {
		MUST(!raise(SIGUSR1));
		usleep(SLEEP_US);
	}
	send_packets();
	return 0;
}
