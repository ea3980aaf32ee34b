core_sources += files('absent.c', 'base64.c', 'ber.c', 'buffers.c', 'builder.c', 'bytes.c', 'compile.c', 'content.c',
  'dataset.c', 'describe.c', 'entropy.c', 'events.c', 'fields.c', 'files.c', 'flow.c', 'flowbits.c', 'flowvars.c',
  'ftpbounce.c', 'headers.c', 'hooks.c', 'numbers.c', 'parts.c', 'range.c', 'regex/nfa_class.c', 'regex/nfa_compile.c',
  'regex/nfa_run.c', 'regex/pattern.c', 'regex/pcre.c', 'regex/regex.c', 'reputation.c', 'rule.c', 'run.c', 'set_use.c',
  'size.c', 'state_names.c', 'table.c', 'threshold.c', 'threshold_table.c', 'transform.c', 'tx_bits.c', 'vlan.c',
  'xbits.c')
