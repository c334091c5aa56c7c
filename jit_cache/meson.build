cc.has_header('xxhash.h', required: true)
jit_cache_sources = files('cache.c', 'entry.c', 'upkeep.c')
