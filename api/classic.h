/* Classic BPF that the host already has, as instructions or as the text of `tcpdump -ddd`. */
#pragma once

#include "engine/request.h"

/* Whether @text begins as `tcpdump -ddd` output does, which no other format can. */
bool classic_is_text(struct span text);

/* Adds the instructions that @text lists to @code, as an array of struct sock_filter. */
int classic_parse(const char *name, struct span text, struct reply *code, struct kelp_error *error);

/* Refuses loads of what only a Linux socket knows, which would otherwise reject every packet. */
int classic_check(const char *name, struct span code, struct kelp_error *error);

/* The instructions of @program. libpcap's headers clash with Linux's, so few files have them. */
struct span classic_code(const struct bpf_program *program);
