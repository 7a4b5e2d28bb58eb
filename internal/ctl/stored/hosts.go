package stored

// Hosts are the machines of a k3s install, so that later commands need no --ssh.
type Hosts struct {
	// Servers is empty for an install that was run on the only server.
	Servers      []Host `json:"servers,omitempty"`
	Agents       []Host `json:"agents,omitempty"`
	ManifestsDir string `json:"manifestsDir,omitempty"`
}

// Host is how a machine was reached, and what it called itself.
type Host struct {
	SSH      string `json:"ssh"`
	Sudo     bool   `json:"sudo,omitempty"`
	Hostname string `json:"hostname"`
}
