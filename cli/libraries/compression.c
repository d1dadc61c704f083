#include <zlib.h>
#include <zstd.h>

#include "cli/libraries/forward.h"

#define ZLIB(...) FORWARD(SONAME_z, __VA_ARGS__)
#define ZSTD(...) FORWARD(SONAME_zstd, __VA_ARGS__)

/* clang-format off */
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
/* clang-format on */
