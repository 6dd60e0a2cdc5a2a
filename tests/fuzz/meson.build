foreach source : listed['fuzz']
  executable(fs.stem(source), source, fuzzing ? [] : '../harness/replay.c', dependencies: support,
             c_args: ['-Wno-missing-prototypes'] + (fuzzing ? ['-fsanitize=fuzzer'] : []),
             link_args: fuzzing ? ['-fsanitize=fuzzer'] : [])
endforeach
