/*
 * The functions of the libraries that few runs need. Each loads its library when it is first
 * called.
 *
 * Linking them all would double the time of a short run: on Debian libpcap needs seven more, and
 * Capstone has 80,000 relocations. `kelp filter` loads libpcap while its worker is starting.
 */
#include <capstone/capstone.h>
#include <dlfcn.h>
#include <pcap/pcap.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>

#include <pcap/namedb.h> /* which needs the types of pcap.h */

#include "cli/report.h"

static void *find(void *_Atomic *known, const char *soname, const char *name)
{
	void *library;

	if (*known)
		return *known;
	library = dlopen(soname, RTLD_LAZY);
	*known = library ? dlsym(library, name) : NULL;
	if (!*known)
		exit(report_usage("%s", dlerror()));
	return *known;
}

#define FORWARD(soname, type, name, parameters, ...)                                    \
	type name parameters                                                            \
	{                                                                               \
		static void *_Atomic known;                                             \
		return ((__typeof__(&(name)))find(&known, soname, #name))(__VA_ARGS__); \
	}

/* The Makefile gives the names that linking would have recorded. */
#define PCAP(...) FORWARD(SONAME_pcap, __VA_ARGS__)
#define ZLIB(...) FORWARD(SONAME_z, __VA_ARGS__)
#define ZSTD(...) FORWARD(SONAME_zstd, __VA_ARGS__)
#define CAPSTONE(...) FORWARD(SONAME_capstone, __VA_ARGS__)

/* clang-format off */
PCAP(int, pcap_activate, (pcap_t *p), p)
PCAP(void, pcap_close, (pcap_t *p), p)
PCAP(int, pcap_compile,
	(pcap_t *p, struct bpf_program *code, const char *text, int optimise, bpf_u_int32 netmask),
	p, code, text, optimise, netmask)
PCAP(pcap_t *, pcap_create, (const char *name, char *message), name, message)
PCAP(int, pcap_datalink, (pcap_t *p), p)
PCAP(const char *, pcap_datalink_val_to_name, (int dlt), dlt)
PCAP(pcap_t *, pcap_fopen_offline, (FILE *file, char *message), file, message)
PCAP(void, pcap_freecode, (struct bpf_program *code), code)
PCAP(int, pcap_get_selectable_fd, (pcap_t *p), p)
PCAP(char *, pcap_geterr, (pcap_t *p), p)
PCAP(int, pcap_nametoproto, (const char *name), name)
PCAP(int, pcap_next_ex, (pcap_t *p, struct pcap_pkthdr **header, const u_char **data),
	p, header, data)
PCAP(pcap_t *, pcap_open_dead, (int dlt, int snap_length), dlt, snap_length)
PCAP(int, pcap_set_buffer_size, (pcap_t *p, int size), p, size)
PCAP(int, pcap_set_datalink, (pcap_t *p, int dlt), p, dlt)
PCAP(int, pcap_set_promisc, (pcap_t *p, int is_on), p, is_on)
PCAP(int, pcap_set_snaplen, (pcap_t *p, int length), p, length)
PCAP(int, pcap_set_timeout, (pcap_t *p, int ms), p, ms)
PCAP(int, pcap_set_tstamp_precision, (pcap_t *p, int precision), p, precision)
PCAP(int, pcap_setnonblock, (pcap_t *p, int is_on, char *message), p, is_on, message)
PCAP(int, pcap_stats, (pcap_t *p, struct pcap_stat *counts), p, counts)
PCAP(const char *, pcap_statustostr, (int status), status)

ZLIB(int, inflate, (z_streamp stream, int flush), stream, flush)
ZLIB(int, inflateEnd, (z_streamp stream), stream)
ZLIB(int, inflateInit2_, (z_streamp stream, int window_bits, const char *version, int size),
	stream, window_bits, version, size)
ZLIB(int, inflateReset, (z_streamp stream), stream)
ZLIB(const char *, zError, (int code), code)

ZSTD(ZSTD_DStream *, ZSTD_createDStream, (void))
ZSTD(size_t, ZSTD_decompressStream, (ZSTD_DStream *stream, ZSTD_outBuffer *out, ZSTD_inBuffer *in),
	stream, out, in)
ZSTD(size_t, ZSTD_freeDStream, (ZSTD_DStream *stream), stream)
ZSTD(const char *, ZSTD_getErrorName, (size_t code), code)
ZSTD(unsigned, ZSTD_isError, (size_t code), code)

CAPSTONE(cs_err, cs_close, (csh *handle), handle)
CAPSTONE(bool, cs_disasm_iter,
	(csh handle, const uint8_t **code, size_t *size, uint64_t *address, cs_insn *insn),
	handle, code, size, address, insn)
CAPSTONE(void, cs_free, (cs_insn *insn, size_t count), insn, count)
CAPSTONE(cs_insn *, cs_malloc, (csh handle), handle)
CAPSTONE(cs_err, cs_open, (cs_arch arch, cs_mode mode, csh *handle), arch, mode, handle)
CAPSTONE(cs_err, cs_option, (csh handle, cs_opt_type type, size_t value), handle, type, value)
CAPSTONE(const char *, cs_strerror, (cs_err code), code)
/* clang-format on */
