# What is installed beside the commands and their man pages.
if not is_variable('ktrail') or meson.is_cross_build()
  subdir_done()
endif

data_dir = get_option('datadir')
doc_dir = data_dir / 'doc' / 'ktrail'
install_data('../LICENSE', install_dir: doc_dir)
install_data('ktrail.service', install_dir: 'lib/systemd/system')
install_subdir('../docs', install_dir: doc_dir)
install_subdir('../examples', install_dir: doc_dir)

foreach shell, place : {'bash': ['bash-completion/completions', 'ktrail'],
                        'zsh': ['zsh/site-functions', '_ktrail']}
  custom_target(shell + '-completion', output: place[1], command: [ktrail, 'completion', shell],
                capture: true, install: true, install_dir: data_dir / place[0])
endforeach
