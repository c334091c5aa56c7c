suites += {'name': 'bench/report', 'sources': files('test_report.c')}
if llvm.found()
  suites += {'name': 'bench/race', 'sources': files('test_race.c'), 'dependencies': race_dep, 'depends': gen_library}
  suites += {'name': 'bench/survey', 'sources': files('test_survey.c'), 'depends': [gen_library, probe]}
else
  suites += {'name': 'bench/race', 'skip': 'needs LLVM'}
  suites += {'name': 'bench/survey', 'skip': 'needs LLVM'}
endif
