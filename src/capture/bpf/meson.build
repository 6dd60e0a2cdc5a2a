# Compiles the BPF programs into one object, and wraps it in a header that the loader includes.

clang = find_program('clang', 'clang-14', native: true)
bpftool = find_program('bpftool', '/usr/sbin/bpftool', native: true)

bpf_flags = ['-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-Wall', '-I', meson.project_source_root() / 'src',
             '-ffile-prefix-map=@0@/='.format(meson.project_source_root()),
             '-idirafter', dependency('libbpf').get_variable(pkgconfig: 'includedir')]
multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
if multiarch != ''
  bpf_flags += ['-idirafter', '/usr/include' / multiarch]
endif
if get_option('werror')
  bpf_flags += '-Werror'
endif

# One translation unit, because bpftool 7.1 cannot link objects that share a kernel function.
foreach part : ['scope', 'path', 'file', 'call', 'process', 'system', 'block', 'queue', 'pages']
  bpf_flags += ['-include', meson.current_source_dir() / 'programs' / part + '.bpf.c']
endforeach

bpf_compiled = custom_target(
  'programs.full.o', input: 'programs/ring.bpf.c', output: 'programs.full.o', depfile: 'programs.d',
  command: [clang, bpf_flags, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
# Linking drops the DWARF, and keeps the BTF.
bpf_object = custom_target(
  'programs.o', input: bpf_compiled, output: 'programs.o',
  command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'])
bpf_generated = [custom_target(
  'programs.skel.h', input: bpf_object, output: 'programs.skel.h', capture: true,
  command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', 'programs'])]
