scdoc = find_program('scdoc')
foreach source : run_command('find', '.', '-name', '*.scd', check: true).stdout().split()
  page = fs.stem(source)
  custom_target(page, input: source, output: page, command: scdoc, feed: true, capture: true,
                install: true, install_dir: get_option('mandir') / 'man' + page.split('.')[-1])
endforeach
