/* Nothing unwinds the worker's stack, and every start copies its image. */
SECTIONS { /DISCARD/ : { *(.eh_frame) } } INSERT AFTER .text;
