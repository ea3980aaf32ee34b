core_sources += files('imap.c', 'mail.c', 'mime.c', 'pop3.c', 'smtp.c', 'transfer.c')
