/* Capturing takes privilege, but only to open the interface. */
#pragma once

/*
 * Root becomes the user @name or, with NULL, the one who ran sudo. An ordinary user drops the
 * capabilities that the executable was given. Comes before any thread is made. Returns an enum
 * exit_status.
 */
int privileges_give_up(const char *name);

/* For messages: the name of the user that the command has become, or NULL. */
const char *privileges_user(void);
