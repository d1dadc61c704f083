# Proofs by an SMT solver. See docs/proofs.md.

# The checker reads this version's IR.
PROOF_CLANG ?= clang-19

.PHONY: prove

prove: $(AUTOCONF_H)
	$(Q)proofs/prove --compiler '$(PROOF_CLANG) $(KELP_CPPFLAGS) $(WARNINGS)' $(ARGS)
