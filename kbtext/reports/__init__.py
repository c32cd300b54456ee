"""HTML reports that describe one run or compare several."""
