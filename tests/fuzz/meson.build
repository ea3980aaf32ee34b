# With -Dfuzz=true this is a libFuzzer program; otherwise it replays files. tools/fuzz drives both.
fuzz_arguments = ['-DFUZZ_RULES="@0@"'.format(meson.current_source_dir() / 'rules')]
fuzz_link_arguments = ['-Wl,--wrap=EVP_DecryptFinal_ex']
if get_option('fuzz')
  fuzz_arguments += '-DWITH_LIBFUZZER'
  fuzz_link_arguments += '-fsanitize=fuzzer'
endif
executable('fuzz', 'main.c', 'files.c', 'traffic.c',
  c_args: fuzz_arguments, link_args: fuzz_link_arguments, link_with: support, dependencies: test_dep)
