#include <zlib.h>

#include "cli/libraries/forward.h"

FORWARD(SONAME_z, uLong, crc32, (uLong crc, const Bytef *bytes, uInt size), crc, bytes, size)
