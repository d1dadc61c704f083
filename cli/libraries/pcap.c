#include <pcap/pcap.h>

#include <pcap/namedb.h> /* which needs the types of pcap.h */

#include "cli/libraries/forward.h"

#define PCAP(...) FORWARD(SONAME_pcap, __VA_ARGS__)

/* clang-format off */
PCAP(void, bpf_dump, (const struct bpf_program *code, int form), code, form)
PCAP(int, bpf_validate, (const struct bpf_insn *insns, int count), insns, count)
PCAP(int, pcap_activate, (pcap_t *p), p)
PCAP(void, pcap_close, (pcap_t *p), p)
PCAP(int, pcap_compile,
	(pcap_t *p, struct bpf_program *code, const char *text, int optimise, bpf_u_int32 netmask),
	p, code, text, optimise, netmask)
PCAP(pcap_t *, pcap_create, (const char *name, char *message), name, message)
PCAP(int, pcap_datalink, (pcap_t *p), p)
PCAP(int, pcap_datalink_name_to_val, (const char *name), name)
PCAP(const char *, pcap_datalink_val_to_name, (int dlt), dlt)
PCAP(int, pcap_findalldevs, (pcap_if_t **list, char *message), list, message)
PCAP(pcap_t *, pcap_fopen_offline, (FILE *file, char *message), file, message)
PCAP(void, pcap_free_datalinks, (int *types), types)
PCAP(void, pcap_freealldevs, (pcap_if_t *list), list)
PCAP(void, pcap_freecode, (struct bpf_program *code), code)
PCAP(int, pcap_get_selectable_fd, (pcap_t *p), p)
PCAP(char *, pcap_geterr, (pcap_t *p), p)
PCAP(int, pcap_list_datalinks, (pcap_t *p, int **types), p, types)
PCAP(int, pcap_nametoeproto, (const char *name), name)
PCAP(int, pcap_nametollc, (const char *name), name)
PCAP(int, pcap_next_ex, (pcap_t *p, struct pcap_pkthdr **header, const u_char **data),
	p, header, data)
PCAP(pcap_t *, pcap_open_dead, (int dlt, int snap_length), dlt, snap_length)
PCAP(int, pcap_set_buffer_size, (pcap_t *p, int size), p, size)
PCAP(int, pcap_set_datalink, (pcap_t *p, int dlt), p, dlt)
PCAP(int, pcap_set_promisc, (pcap_t *p, int is_on), p, is_on)
PCAP(int, pcap_set_snaplen, (pcap_t *p, int length), p, length)
PCAP(int, pcap_set_timeout, (pcap_t *p, int ms), p, ms)
PCAP(int, pcap_set_tstamp_precision, (pcap_t *p, int precision), p, precision)
PCAP(int, pcap_setdirection, (pcap_t *p, pcap_direction_t direction), p, direction)
PCAP(int, pcap_setnonblock, (pcap_t *p, int is_on, char *message), p, is_on, message)
PCAP(int, pcap_stats, (pcap_t *p, struct pcap_stat *counts), p, counts)
PCAP(const char *, pcap_statustostr, (int status), status)
/* clang-format on */
