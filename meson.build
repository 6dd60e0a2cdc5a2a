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

list_sources = find_program('tools/sources')
includes = include_directories('src')
libraries = [dependency('threads'), cc.find_library('m')]
foreach name : ['libbpf', 'libzstd', 'zlib', 'libxxhash', 'sqlite3', 'libedit', 'lua5.4']
  libraries += dependency(name, include_type: 'system')
endforeach

# An optional feature's code is in folders with its name, in whichever layer.
left_out = []
foreach feature, names : {'database': ['libmariadb', 'libcurl'], 'crashdump': ['libkdumpfile']}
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
# Linked whole, because nothing refers to the rows of a registry by name.
core = declare_dependency(
  link_whole: static_library('ktrail', core_sources, generated, bpf_generated,
                             include_directories: includes, dependencies: libraries,
                             c_args: fuzzing ? ['-fsanitize=fuzzer-no-link'] : []),
  include_directories: includes, dependencies: libraries)

if not fuzzing and cli_sources.length() > 0
  ktrail = executable('ktrail', cli_sources, dependencies: core, install: true)
  foreach name : ['ktracer', 'ktracedump', 'lket-b2a']
    custom_target(name, output: name, command: ['ln', '-sf', 'ktrail', '@OUTPUT@'], depends: ktrail,
                  build_by_default: true)
    install_symlink(name, pointing_to: 'ktrail', install_dir: get_option('bindir'))
  endforeach
endif

foreach folder : ['tests', 'man', 'packaging']
  if fs.exists(folder / 'meson.build')
    subdir(folder)
  endif
endforeach
