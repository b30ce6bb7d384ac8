"""For model-based coding: masks, quantiser maps, face-aware encoding and MPEG-4 parameters."""
