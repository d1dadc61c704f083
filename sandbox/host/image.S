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

/*
 * One object that lacks the compiler's note on branch protection takes that protection from the
 * whole of its host. There is no code here, so this one claims whatever the others are built with.
 */
#ifdef __x86_64__
#include <cet.h>
#elif defined(__ARM_FEATURE_BTI_DEFAULT) || defined(__ARM_FEATURE_PAC_DEFAULT)
	.set	.Lfeatures, 0
#ifdef __ARM_FEATURE_BTI_DEFAULT
	.set	.Lfeatures, .Lfeatures | 1
#endif
#ifdef __ARM_FEATURE_PAC_DEFAULT
	.set	.Lfeatures, .Lfeatures | 2
#endif
#ifdef __ARM_FEATURE_GCS_DEFAULT
	.set	.Lfeatures, .Lfeatures | 4
#endif
	.section .note.gnu.property, "a", %note
	.balign	8
	.long	4, 16, 5 /* the sizes of the name and the property; NT_GNU_PROPERTY_TYPE_0 */
	.asciz	"GNU"
	.long	0xc0000000, 4, .Lfeatures, 0 /* GNU_PROPERTY_AARCH64_FEATURE_1_AND, padded */
#endif
