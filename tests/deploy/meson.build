# For scripts/test-deploy.
executable('relay', 'relay.c', dependencies: files_dep)

# The examples are built as users build them, which cannot link a sanitised runtime.
if get_option('b_sanitize') == 'none' and not meson.is_subproject()
  install_args = emit_args
  foreach folder : ['prefix', 'bindir', 'libdir', 'includedir', 'mandir']
    install_args += '-D@0@="@1@"'.format(folder.to_upper(), get_option(folder))
  endforeach
  suites += {'name': 'deploy/install', 'sources': files('test_install.c'), 'c_args': install_args}
else
  suites += {'name': 'deploy/install', 'skip': 'needs a build of its own without sanitizers'}
endif
