#include "control/upgrade/launcher.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "control/upgrade/message.h"

/* The launcher's own channel lies above the descriptors that it fills for the new weir. */
enum { LAUNCHER_DESCRIPTOR = UPGRADE_DESCRIPTOR + 1 };

static _Noreturn void become_weir(char *const *argv, const struct upgrade_message *request)
{
	/* The name that weir was started by, and not the file that this led to then. */
	const char *path = (const char *)getauxval(AT_EXECFN); /* NOLINT(performance-no-int-to-ptr) */
	for (int i = 0; i <= UPGRADE_DESCRIPTOR; i++)
		dup2(request->descriptors[i], i);
	signal(SIGCHLD, SIG_DFL);
	setenv(UPGRADE_VARIABLE, "1", true);
	execv(path, argv);
	struct error error;
	error_set(&error, "cannot run %s: %m", path);
	upgrade_send(UPGRADE_DESCRIPTOR, UPGRADE_FAILED, error.text, NULL, 0);
	_exit(EXIT_FAILURE);
}

/* Whoever reads weir's output waits for every copy of it to be closed. */
static void keep_only(int channel)
{
	dup2(channel, LAUNCHER_DESCRIPTOR);
	fcntl(LAUNCHER_DESCRIPTOR, F_SETFD, FD_CLOEXEC);
	closefrom(LAUNCHER_DESCRIPTOR + 1);
	for (int i = 0; i <= UPGRADE_DESCRIPTOR; i++)
		close(i);
	for (int i = 0; i <= UPGRADE_DESCRIPTOR; i++)
		open("/dev/null", O_RDWR);
}

static _Noreturn void serve(int channel, char *const *argv)
{
	prctl(PR_SET_NAME, "weir-launcher");
	keep_only(channel);
	signal(SIGCHLD, SIG_IGN);
	for (struct upgrade_message request;
	     upgrade_receive(LAUNCHER_DESCRIPTOR, &request) == UPGRADE_LAUNCH;) {
		if (request.count == UPGRADE_DESCRIPTOR + 1 && fork() == 0) {
			/* The new weir is made an orphan, so that systemd adopts it and sees it end. */
			if (fork() == 0)
				become_weir(argv, &request);
			_exit(EXIT_SUCCESS);
		}
		upgrade_message_close(&request);
	}
	_exit(EXIT_SUCCESS);
}

bool launcher_start(struct launcher *launcher, char *const *argv, struct error *error)
{
	int ends[2];
	pid_t pid = upgrade_channel_open(ends) ? fork() : -1;
	if (pid < 0)
		return error_set(error, "cannot prepare for upgrades: %m");
	close(ends[pid ? 1 : 0]);
	if (!pid)
		serve(ends[1], argv);
	*launcher = (struct launcher){ pid, ends[0] };
	return true;
}

int launcher_launch(const struct launcher *launcher, struct error *error)
{
	int ends[2];
	if (!upgrade_channel_open(ends)) {
		error_set(error, "cannot start the new weir: %m");
		return -1;
	}
	const int descriptors[] = { STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, ends[1] };
	fflush(stdout);
	if (!upgrade_send(launcher->channel, UPGRADE_LAUNCH, "", descriptors, COUNT_OF(descriptors))) {
		error_set(error,
			  "the process weir-launcher has gone, so only a restart can start a new weir");
		close(ends[0]);
		ends[0] = -1;
	}
	close(ends[1]);
	return ends[0];
}

void launcher_stop(struct launcher *launcher)
{
	if (!launcher->pid)
		return;
	close(launcher->channel);
	waitpid(launcher->pid, NULL, 0);
	launcher->pid = 0;
}
