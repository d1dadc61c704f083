/*
 * The frozen frames of sleeping flows. A file names each site by its calls and each word by its
 * place, so a verifier that numbers or prunes them otherwise can still read it.
 */
#pragma once

#include "engine/saved/saved.h"

struct sites;

/* These write or read the list of sites. Release the result with sites_free(); it may be NULL. */
struct sites *save_sites(struct saving *saving);
struct sites *restore_sites(struct restoring *restoring);
void sites_free(struct sites *sites);

void save_frame(struct saving *saving, struct sites *sites, u64 frame);
/* Gives the frame's object, or 0 with a refusal. */
u64 restore_frame(struct restoring *restoring, struct sites *sites);
