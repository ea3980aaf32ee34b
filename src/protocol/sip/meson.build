core_sources += files('sdp.c', 'sip.c')
