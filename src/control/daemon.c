#include "control/daemon.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"

enum { LOG_MODE = 0640 };

static _Noreturn void wait_for(pid_t child, int descriptor)
{
	char byte;
	int status;
	if (read(descriptor, &byte, 1) == 1)
		_exit(EXIT_SUCCESS);
	_exit(waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE);
}

int daemon_start(struct error *error)
{
	int ends[2];
	fflush(NULL);
	pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
	if (child < 0) {
		error_set(error, "cannot go into the background: %m");
		return -1;
	}
	close(ends[child ? 1 : 0]);
	if (child)
		wait_for(child, ends[0]);
	setsid();
	setlinebuf(stdout);
	return ends[1];
}

static bool redirect(const char *path, int flags, int first, int last)
{
	int descriptor = open(path, flags | O_CLOEXEC, LOG_MODE);
	if (descriptor < 0)
		return false;
	fflush(NULL);
	for (int standard = first; standard <= last; standard++)
		dup2(descriptor, standard);
	close(descriptor);
	return true;
}

void daemon_open_log(const struct settings *settings)
{
	char path[PATH_MAX];
	settings_log_path(settings, settings->daemon_log, "", path);
	if (redirect(path, O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK, STDOUT_FILENO, STDERR_FILENO))
		return;
	log_line("daemon.log: cannot write %s: %m; further messages are lost", settings->daemon_log);
	redirect("/dev/null", O_WRONLY, STDOUT_FILENO, STDERR_FILENO);
}

void daemon_ready(int descriptor, const struct settings *settings)
{
	redirect("/dev/null", O_RDONLY, STDIN_FILENO, STDIN_FILENO);
	daemon_open_log(settings);
	if (write(descriptor, "", 1) != 1)
		log_line("the process that started weir has gone");
	close(descriptor);
}
