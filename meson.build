project('ktrail', 'c', version: '1.0.0', license: 'MIT', meson_version: '>= 1.0',
        default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'])

fs = import('fs')
cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE', '-D_FILE_OFFSET_BITS=64', '-DKTRAIL_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wformat=2', '-Wvla',
  # Tables of functions share signatures, and rows of tables leave out their zeros.
  '-Wno-unused-parameter', '-Wno-missing-field-initializers',
  cc.get_supported_arguments('-Wno-format-truncation'),
  language: 'c')

# A plain char is signed on x86 and unsigned on arm64, and the code is to mean the same on both.
if host_machine.cpu_family() == 'aarch64'
  add_project_arguments('-fsigned-char', language: 'c')
endif

list_sources = find_program('tools/sources')
includes = include_directories('src')
# Libraries that pkg-config knows go in required_packages, and any other in plain_libraries.
required_packages = ['libbpf', 'libzstd', 'zlib', 'libxxhash', 'libarchive', 'sqlite3', 'libedit',
                     'lua5.4', 'jansson', 'libelf', 'libdw', 'liblzma']
plain_libraries = ['m', 'iberty']
libraries = [dependency('threads')]
foreach name : plain_libraries
  libraries += cc.find_library(name)
endforeach
foreach name : required_packages
  libraries += dependency(name, include_type: 'system')
endforeach

# An optional feature's code is in folders with its name, in whichever layer.
features = {'database': ['libmariadb', 'libcurl'], 'crashdump': ['libkdumpfile']}
left_out = []
foreach feature, names : features
  foreach name : names
    library = dependency(name, required: get_option(feature), include_type: 'system')
    libraries += library
    if not library.found()
      left_out += '/@0@/'.format(feature)
    endif
  endforeach
endforeach

core_sources = []
cli_sources = []
foreach source : run_command(list_sources, 'src', check: true).stdout().split()
  wanted = true
  foreach folder : left_out
    wanted = wanted and not source.contains(folder)
  endforeach
  if wanted and source.startswith('src/cli/')
    cli_sources += source
  elif wanted
    core_sources += source
  endif
endforeach

# A folder that generates headers has a meson.build, which adds them to `generated`.
generated = []
bpf_generated = []
foreach folder : ['src/capture/bpf', 'src/export/html', 'src/script']
  if fs.exists(folder / 'meson.build')
    subdir(folder)
  endif
endforeach

fuzzing = get_option('fuzz')
core_library = static_library('ktrail', core_sources, generated, bpf_generated,
                              include_directories: includes, dependencies: libraries,
                              c_args: fuzzing ? ['-fsanitize=fuzzer-no-link'] : [])
# Linked whole, because nothing refers to the rows of a registry by name.
core = declare_dependency(link_whole: core_library, include_directories: includes,
                          dependencies: libraries)

if not fuzzing and cli_sources.length() > 0
  ktrail = executable('ktrail', cli_sources, dependencies: core, install: true)
  foreach name : ['ktracer', 'ktracedump', 'lket-b2a']
    custom_target(name, output: name, command: ['ln', '-sf', 'ktrail', '@OUTPUT@'], depends: ktrail,
                  build_by_default: true)
    install_symlink(name, pointing_to: 'ktrail', install_dir: get_option('bindir'))
  endforeach
  subdir('packaging/static')
endif

foreach folder : ['tests', 'man', 'packaging']
  if fs.exists(folder / 'meson.build')
    subdir(folder)
  endif
endforeach
