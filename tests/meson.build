# Each C file in unit/, fuzz/ and programs/ is a program. Those in support/ are linked into the
# unit tests and the fuzz targets.
root = meson.project_source_root()
listed = {}
foreach folder : ['unit', 'fuzz', 'programs', 'support']
  found = []
  foreach source : run_command(list_sources, 'tests' / folder, check: true).stdout().split()
    found += root / source
  endforeach
  listed += {folder: found}
endforeach

# A cross build needs only the workloads, for its guest.
if get_option('tests') and meson.is_cross_build()
  subdir('programs')
  subdir_done()
endif

if get_option('tests') or fuzzing
  support = declare_dependency(sources: listed['support'], dependencies: core,
                               include_directories: '.')
  subdir('fuzz')
endif

if get_option('tests')
  cmocka = dependency('cmocka')
  foreach source : listed['unit']
    name = fs.stem(source)
    test(name, executable('unit-' + name, source, dependencies: [support, cmocka]),
         workdir: root, timeout: 300)
  endforeach
  # A sanitizer would add system calls of its own to a workload.
  if get_option('b_sanitize') == 'none'
    subdir('programs')
  endif
endif
