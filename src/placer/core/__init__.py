"""What every package needs: errors, findings, locations, edits and the words of messages."""
