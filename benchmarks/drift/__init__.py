"""False alarms and detection delay of the drift alerts, on synthetic traffic."""
