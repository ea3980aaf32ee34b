core_sources += files('email.c', 'envelope.c', 'headers.c', 'imap.c', 'mail.c', 'mime.c', 'pop3.c', 'smtp.c',
  'transfer.c')
