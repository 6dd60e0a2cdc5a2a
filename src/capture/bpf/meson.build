# Compiles the BPF programs in two variants (see kernel.h), and wraps each in a header.

clang = find_program('clang', 'clang-14', native: true)
bpftool = find_program('bpftool', '/usr/sbin/bpftool', native: true)

bpf_flags = ['-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-Wall', '-I', meson.project_source_root() / 'src',
             '-ffile-prefix-map=@0@/='.format(meson.project_source_root()),
             '-idirafter', dependency('libbpf').get_variable(pkgconfig: 'includedir')]
multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
if multiarch != ''
  bpf_flags += ['-idirafter', meson.get_external_property('sys_root', '/') / 'usr/include' / multiarch]
endif
if host_machine.cpu_family() == 'aarch64'
  bpf_flags += '-D__TARGET_ARCH_arm64'
endif
if get_option('werror')
  bpf_flags += '-Werror'
endif

# One translation unit, because bpftool 7.1 cannot link objects that share a kernel function.
foreach part : run_command('sh', '-c', 'cd "$0" && LC_ALL=C ls programs/*.bpf.c',
                           meson.current_source_dir(), check: true).stdout().split()
  if part != 'programs/ring.bpf.c'
    bpf_flags += ['-include', meson.current_source_dir() / part]
  endif
endforeach

foreach name, defines : {'casting': ['-DKERNEL_CAN_CAST'], 'probing': []}
  compiled = custom_target(
    name + '.full.o', input: 'programs/ring.bpf.c', output: name + '.full.o', depfile: name + '.d',
    command: [clang, bpf_flags, defines, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
  # Linking drops the DWARF, and keeps the BTF.
  linked = custom_target(name + '.o', input: compiled, output: name + '.o',
                         command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'])
  bpf_generated += custom_target(
    name + '.skel.h', input: linked, output: name + '.skel.h', capture: true,
    command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', name])
endforeach
