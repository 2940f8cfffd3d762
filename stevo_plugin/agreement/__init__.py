"""How far judges and people agree, and scores corrected by people's labels."""
