"""Loop strength at chosen pixels, one by one or piled up."""
