suites += {'name': 'jit_cache', 'sources': files('test_cache.c'), 'dependencies': runtime_support_dep}
