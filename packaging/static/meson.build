# ktrail-static is linked from the objects of the usual build. Only the files that load a library
# are compiled again: see base/library.h.
root = meson.project_source_root()
loaders = run_command('sh', '-c', 'cd "$0" && grep -rlw library_load src --include=*.c', root,
                      check: true).stdout().split()
again = []
objects = []
foreach target : [[ktrail, cli_sources], [core_library, core_sources]]
  foreach source : target[1]
    optional = false
    foreach feature, names : features
      optional = optional or source.contains('/@0@/'.format(feature))
    endforeach
    if source == 'src/base/library.c'
      continue
    elif source in loaders and not optional
      again += root / source
    else
      objects += target[0].extract_objects(source)
    endif
  endforeach
endforeach

headers = []
foreach library : libraries
  headers += library.partial_dependency(compile_args: true, includes: true)
endforeach
pkg_config = find_program('pkg-config', native: true)
search_path = meson.get_external_property('pkg_config_libdir', [])
archives = run_command(pkg_config, '--static', '--libs-only-l', required_packages, check: false,
                       env: search_path == [] ? {} : {'PKG_CONFIG_LIBDIR': ':'.join(search_path)})
# The C library comes first, so that libbsd stands in only for what it lacks.
link_args = ['-lc']
foreach archive : archives.stdout().split()
  # libarchive needs it only for a format that ktrail does not read, and it would bring ICU along.
  if archive != '-lxml2'
    link_args += archive
  endif
endforeach
foreach name : plain_libraries
  link_args += '-l' + name
endforeach

static_ktrail = executable(
  'ktrail-static', 'runtime.c', 'search_trees.c', again, objects: objects,
  include_directories: includes, dependencies: headers, c_args: '-DLIBRARIES_LINKED',
  build_by_default: false,
  link_args: ['-static-pie', '-Wl,--gc-sections', '-Wl,--start-group', link_args, '-Wl,--end-group'],
  # The C library warns of each function that might load a module. runtime.c keeps them from it.
  override_options: ['werror=false'])
alias_target('static', static_ktrail)
