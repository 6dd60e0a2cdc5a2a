# The scripts are joined in this order.
generated += custom_target(
  'page_text', output: 'page_text.h',
  input: files('page/page.html', 'page/style.css', 'page/dom.js', 'page/units.js', 'page/narrowing.js',
               'page/charts.js', 'page/tables.js', 'page/answers.js', 'page/flame.js',
               'page/why.js', 'page/findings.js', 'page/sections.js', 'page/main.js'),
  command: [find_program('embed.py'), '@OUTPUT@', '@INPUT@'])
