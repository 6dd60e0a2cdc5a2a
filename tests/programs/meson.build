# A name that ends in 32 is a 32-bit x86 program. It has no C library, so it starts at _start.
foreach source : listed['programs']
  name = fs.stem(source)
  if name.endswith('32') and host_machine.cpu_family() != 'x86_64'
    continue
  elif name.endswith('32')
    executable(name, source, c_args: ['-m32', '-ffreestanding', '-fno-pie', '-fno-stack-protector'],
               link_args: ['-m32', '-nostdlib', '-static', '-no-pie'])
  else
    executable(name, source, dependencies: dependency('threads'))
  endif
endforeach
