suites += {'name': 'bench/report', 'sources': files('test_report.c')}
if llvm.found()
  suites += {'name': 'bench/race', 'sources': files('test_race.c'), 'dependencies': race_dep, 'depends': gen_library}
else
  suites += {'name': 'bench/race', 'skip': 'needs LLVM'}
endif
