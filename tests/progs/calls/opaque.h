/* What a packet asks of a program in opaque.bpf.c, and what that leaves in its map. */
#pragma once

enum { QUESTION_TEXT = 32, ANSWER_RESULTS = 12, ANSWER_BYTES = 64 };

struct question {
	unsigned char ethernet[16];
	int a, b, c, d;
	char text[QUESTION_TEXT];
};

struct answer {
	long long results[ANSWER_RESULTS];
	char bytes[ANSWER_BYTES];
};
