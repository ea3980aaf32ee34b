weirctl_sources = files('client.c', 'main.c', 'top.c', 'views.c')
