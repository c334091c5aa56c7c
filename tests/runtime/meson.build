foreach name : ['dtype']
  suites += {'name': 'runtime/' + name, 'sources': files('test_@0@.c'.format(name)), 'dependencies': problem_dep}
endforeach
