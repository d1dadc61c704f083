/*
 * The functions of the libraries that few runs need. Each loads its library when it is first
 * called. The Makefile gives, in SONAME_*, the names that linking would have recorded.
 *
 * Linking them all would double the time of a short run: on Debian libpcap needs seven more, and
 * Capstone has 80,000 relocations. `kelp filter` loads libpcap while its worker is starting.
 *
 * Capstone 5 and libpcap both define bpf_insn, so no file may include the headers of both.
 */
#pragma once

/* Exits if the function cannot be found, and otherwise remembers it in @known. */
void *library_find(void *_Atomic *known, const char *soname, const char *name);

#define FORWARD(soname, type, name, parameters, ...)                                            \
	type name parameters                                                                    \
	{                                                                                       \
		static void *_Atomic known;                                                     \
		return ((__typeof__(&(name)))library_find(&known, soname, #name))(__VA_ARGS__); \
	}
