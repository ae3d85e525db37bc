"""What every part needs: settings' types, text, progress, files and devices."""
