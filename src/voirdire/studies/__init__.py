"""The stages around pairwise judging: writing, answering, oracles, scoring and counterfactuals."""
