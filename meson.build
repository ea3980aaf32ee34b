project('weir', 'c',
  version: '0.1.0',
  license: 'BSD-3-Clause',
  meson_version: '>=1.0',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2', 'werror=true',
    'b_staticpic=false', 'b_pie=true'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-DWEIR_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla',
  '-Wno-unused-parameter', '-Wno-missing-field-initializers', language: 'c')
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', '-fno-sanitize-recover=all', language: 'c')
endif

# DPDK needs this much anyway, and functions are inlined only into those built for the same processor.
add_project_arguments('-march=corei7', '-mtune=generic', language: 'c')

# The packet path crosses many files, so the two programs that run it are optimised whole. Objects keep their
# plain code too, which spares the tests that slow link.
whole_program = []
if (cc.get_id() == 'gcc' and get_option('optimization') in ['2', '3'] and get_option('b_sanitize') == 'none'
    and not get_option('b_lto'))
  whole_program = ['-flto=auto', '-ffat-lto-objects']
endif

# For the many small programs, whose links add up. gold takes a third of the default linker's time, but warns of
# clang's sanitizers.
quick_link = ['-fno-lto'] + (cc.get_id() == 'gcc' ? cc.get_supported_link_arguments('-fuse-ld=gold') : [])

includes = include_directories('src')
dpdk = dependency('libdpdk', include_type: 'system')
libraries = [dependency('threads'), cc.find_library('m'), cc.find_library('resolv')]
foreach name : ['libhs', 'libpcap', 'libpcre2-8', 'libisal', 'libcrypto', 'libnghttp2', 'yaml-0.1', 'jansson',
  'libfixbuf', 'libbrotlidec', 'libzstd', 'libpsl', 'libmaxminddb', 'libmagic']
  libraries += dependency(name, include_type: 'system')
endforeach

subdir('src')

# DPDK stays at the edge: everything in `core` runs on plain bytes.
core = static_library('weir-core', core_sources, include_directories: includes, dependencies: libraries,
  c_args: whole_program)
core_dep = declare_dependency(link_with: core, include_directories: includes, dependencies: libraries)

edge_libraries = [core_dep, dpdk]
foreach name : ['libcap-ng', 'libmicrohttpd', 'libmnl', 'libnetfilter_queue', 'libsystemd']
  edge_libraries += dependency(name, include_type: 'system')
endforeach
edge = static_library('weir-edge', edge_sources, dependencies: edge_libraries, c_args: whole_program,
  c_pch: 'src/precompiled.h')
edge_dep = declare_dependency(link_with: edge, dependencies: edge_libraries)
weir = executable('weir', 'src/main.c', dependencies: edge_dep, link_args: whole_program, install: true)
executable('weirctl', weirctl_sources, dependencies: core_dep, link_args: '-fno-lto', install: true)
executable('weir-bench', 'src/bench/main.c', dependencies: edge_dep, link_args: whole_program)
executable('weir-generator', 'src/bench/generator.c', dependencies: edge_dep, link_args: quick_link)

pigasus_writer = files('tools/pigasus/writer.c')
executable('pigasus-model', 'tools/pigasus/model.c', pigasus_writer, dependencies: core_dep,
  link_args: quick_link)

subdir('packaging')
subdir('tests')
