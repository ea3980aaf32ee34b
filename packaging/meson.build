prefix = get_option('prefix')
etc = prefix / get_option('sysconfdir')
share = get_option('datadir')
places = { 'bindir': prefix / get_option('bindir'), 'sysconfdir': etc }

configure_file(input: 'weir.service.in', output: 'weir.service', configuration: places,
  install_dir: 'lib/systemd/system')
configure_file(input: 'weir.logrotate.in', output: 'weir', configuration: places, install_dir: etc / 'logrotate.d')
install_data('weir.sysusers', rename: 'weir.conf', install_dir: 'lib/sysusers.d')
foreach program : ['weir', 'weirctl']
  install_man(program + '.8')
  install_data('completion.bash', rename: program, install_dir: share / 'bash-completion/completions')
endforeach
install_data('../configs/demo.rules', '../configs/weir.yaml', install_dir: share / 'weir')
install_subdir('../fleet', install_dir: share / 'weir')
install_subdir('../docs', strip_directory: true, install_dir: share / 'doc/weir')
install_data('../LICENSE', rename: 'copyright', install_dir: share / 'doc/weir')
meson.add_install_script('install-config', meson.project_source_root() / 'configs/weir.yaml', etc / 'weir')
