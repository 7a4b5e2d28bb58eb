package pin

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/ctl/check"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

// Examine tells doctor of the workloads that warn, or whose pin is out of date.
func Examine(ctx context.Context, c *cluster.Client, s *snapshot.Snapshot) (check.Report, error) {
	inv, err := read(ctx, c, s)
	if err != nil {
		return check.Report{}, err
	}
	report, err := inv.findings()
	if err != nil {
		return report, err
	}
	events, err := cluster.List[corev1.Event](ctx, c, cluster.Query{Fields: "reason=FailedMount,involvedObject.kind=Pod"})
	report.Findings = append(report.Findings, inv.failedMounts(events)...)
	return report, err
}

// failedMounts finds the pinned pods that wait for their node's /etc/resolv.conf.
func (inv *Inventory) failedMounts(events []corev1.Event) (findings []check.Finding) {
	for _, pod := range inv.Pods {
		failed := func(e corev1.Event) bool {
			return e.InvolvedObject.UID == pod.UID && strings.Contains(e.Message, manifest.FollowVolume)
		}
		if pod.Status.Phase == corev1.PodPending && slices.ContainsFunc(events, failed) {
			findings = append(findings, check.Finding{
				Check: check.StalePin, Object: "node/" + pod.Spec.NodeName,
				Problem: "Pod " + pod.Namespace + "/" + pod.Name + " cannot mount the node's /etc/resolv.conf.",
				Cost:    "No pinned pod starts there.",
				Fixes:   []check.Fix{{Description: "As root on that node, make it a file, or a link to one", Command: "ls -l /etc/resolv.conf"}},
			})
		}
	}
	return findings
}

func (inv *Inventory) findings() (report check.Report, err error) {
	plan, err := inv.PlanPins(Options{})
	for _, item := range plan.Items {
		if item.fault != "" {
			stale := check.Finding{Check: check.StalePin, Problem: sentence(item.fault), Cost: "Its pods may ask the wrong resolvers, and then their lookups wait or fail."}
			report.Findings = append(report.Findings, inv.withFixes(item, stale))
		}
		if item.Warning != "" {
			report.Findings = append(report.Findings, inv.withFixes(item, check.Forming(item.Nodes, item.Warning)))
		}
	}
	if inv.Unlisted != nil {
		report.Notes = []string{"pins were not checked: " + inv.Unlisted.Error()}
	}
	return report, err
}

// withFixes names the workload, and gives what pin --all does or advises.
func (inv *Inventory) withFixes(item Item, finding check.Finding) check.Finding {
	if finding.Object = item.Object(); item.Namespace != inv.Target.Namespace && item.policy == nil {
		finding.Object += " in " + item.Namespace
	}
	pin := inv.Target.Upstreamsctl("pin", "--workload", item.String())
	if item.byPolicy || item.policy != nil {
		pin = inv.Target.Upstreamsctl("pin", "--all")
	}
	for _, advice := range item.Advice { // a dry run prints the YAML
		finding.Fixes = append(finding.Fixes, check.Fix{Description: advice.Description, Command: cmp.Or(advice.Command, pin+" --dry-run")})
	}
	if len(finding.Fixes) > 0 {
		finding.Fixes[0].Description = sentence(item.Reason) + " " + finding.Fixes[0].Description
	} else {
		finding.Fixes, finding.Cure = []check.Fix{{Description: "Let pin put that right; pods restart", Command: pin}}, check.ByPins
	}
	return finding
}

func sentence(text string) string { return strings.ToUpper(text[:1]) + text[1:] + "." }
