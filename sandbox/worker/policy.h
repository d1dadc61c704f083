/* What the worker may ask of the kernel. Both return 0 or a negative errno. */
#pragma once

/* Comes before the first byte of a program is looked at. */
int policy_enter_loading(void);

/* Comes before the first packet. From here on, no memory can be made executable. */
int policy_enter_running(void);
