"""Our own engine: a floating trunk with three-joint legs, one robot in each SIMD lane."""
