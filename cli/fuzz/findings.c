#include "cli/fuzz/findings.h"

#include <stdlib.h>
#include <unistd.h>

#include "cli/fuzz/shrink.h"

static bool is_known(const void *context, const struct finding_name *name)
{
	const struct findings *findings = context;

	for (u32 i = 0; i < findings->count; i++)
		if (!strcmp(findings->names[i].text, name->text))
			return true;
	return false;
}

static int write_packets(const struct harness *harness, const struct folder *folder,
			 const char *name)
{
	const struct path path = folder_path(folder, "findings/%s.pcap", name);
	struct replacement file;
	const int status = packet_file_begin(&file, path.text);

	if (!status)
		packet_file_add(&file, &harness->arrivals);
	return replacement_close(&file, status);
}

static int write_account(const struct harness *harness, const struct folder *folder,
			 const struct symptom *symptom, const char *name)
{
	const struct path path = folder_path(folder, "findings/%s.txt", name);
	struct text_file file = { .path = path.text };
	const int status = text_file_open(&file);

	if (!status)
		account_print(file.stream, harness, folder, symptom, name);
	account_print(stdout, harness, folder, symptom, name);
	flush_stdout();
	return text_file_close(&file, status);
}

/* It also becomes an input, so that the next run finds it again at once. */
static int record(struct harness *harness, const struct folder *folder,
		  const struct sequence *found, const struct finding_name *name,
		  struct symptom symptom)
{
	struct sequence *sequence = must_resize(NULL, 1, sizeof(*sequence));
	u8 *encoded = must_resize(NULL, MAX_ENCODED, 1);
	int status;

	sequence_copy(sequence, found);
	status = shrink_finding(harness, sequence, name, &symptom) ?:
			 folder_keep(folder, "inputs", encoded, sequence_encode(sequence, encoded));
	status = status ?: write_packets(harness, folder, name->text);
	status = status ?: write_account(harness, folder, &symptom, name->text);
	if (!status) {
		unlink(folder_path(folder, "past/%s.pcap", name->text).text);
		unlink(folder_path(folder, "past/%s.txt", name->text).text);
	}
	arrivals_of(&harness->arrivals, found, FIRST_TIME_NS);
	free(encoded);
	free(sequence);
	return status;
}

int findings_judge(struct findings *findings, struct harness *harness, const struct folder *folder,
		   const struct sequence *sequence)
{
	struct symptoms symptoms;
	int status = STATUS_DONE;
	u32 suspects = 0;

	symptoms_find(harness, &symptoms);
	for (u32 i = 0; i < symptoms.count; i++)
		if (!symptom_is_known(harness, &symptoms.of[i], is_known, findings))
			symptoms.of[suspects++] = symptoms.of[i];
	for (u32 i = 0; i < suspects && findings->count < MAX_FINDINGS && !status; i++) {
		struct finding_name *name = &findings->names[findings->count];

		status = symptom_blame(harness, &symptoms.of[i]);
		*name = symptom_name(&symptoms.of[i]);
		if (status || is_known(findings, name))
			continue;
		findings->count++;
		status = record(harness, folder, sequence, name, symptoms.of[i]);
	}
	return status;
}
