foreach name : ['guard', 'random', 'reference', 'shapes']
  suites += {'name': 'verify/' + name, 'sources': files('test_@0@.c'.format(name)), 'dependencies': [runtime_dep, verify_dep]}
endforeach
