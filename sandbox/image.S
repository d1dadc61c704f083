/* The worker's executable, as data. The Makefile names the file in WORKER_IMAGE. */
	.section .rodata.worker_image, "a"
	.globl	worker_image_begin, worker_image_size
	.hidden	worker_image_begin, worker_image_size
	.balign	64
worker_image_begin:
	.incbin	WORKER_IMAGE
.Lend:
	.balign	8
worker_image_size:
	.quad	.Lend - worker_image_begin

	.section .note.GNU-stack, "", %progbits
