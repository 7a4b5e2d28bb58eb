package pin

import (
	"context"
	"fmt"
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
	if err := c.Require(ctx, permissions...); err != nil {
		return check.Report{}, err
	}
	inv, err := extend(ctx, c, s)
	if err != nil {
		return check.Report{}, err
	}
	report, err := inv.findings()
	if err != nil {
		return report, err
	}
	events, err := c.Events(ctx, cluster.Query{Fields: "reason=FailedMount,involvedObject.kind=Pod"})
	report.Findings = append(report.Findings, inv.failedMounts(events)...)
	return report, err
}

// failedMounts finds the nodes on which a pinned pod waits for its /etc/resolv.conf.
func (inv *Inventory) failedMounts(events []corev1.Event) (findings []check.Finding) {
	seen := map[string]bool{}
	for _, pod := range inv.Pods {
		node := pod.Spec.NodeName
		i := slices.IndexFunc(events, func(e corev1.Event) bool {
			return e.InvolvedObject.UID == pod.UID && strings.Contains(e.Message, manifest.FollowVolume)
		})
		if i >= 0 && pod.Status.Phase == corev1.PodPending && !seen[node] {
			seen[node], findings = true, append(findings, check.Finding{
				Check: check.StalePin, Object: "node/" + node,
				Problem: fmt.Sprintf("Pod %s/%s cannot mount the node's /etc/resolv.conf: %s.", pod.Namespace, pod.Name, events[i].Message),
				Cost:    "No pinned pod starts there.",
				Fixes: []check.Fix{
					{Description: "As root on " + node + ", make it a file, or a link to one", Command: "ls -l /etc/resolv.conf"},
					{Description: "Take the pins out", Command: inv.Target.Upstreamsctl("unpin")},
				},
			})
		}
	}
	return findings
}

func (inv *Inventory) findings() (report check.Report, err error) {
	plan, err := inv.PlanPins(Options{})
	for _, item := range plan.Items {
		if item.fault != "" {
			finding := check.Finding{Check: check.StalePin, Problem: sentence(item.fault), Cost: "Its pods may ask the wrong resolvers, and then their lookups wait or fail."}
			if item.Stale != nil {
				finding.Fixes = []check.Fix{{Description: "If they are meant, say so", Command: inv.Target.Kubectl(item.Namespace, "annotate", item.Object(), manifest.SkipAnnotation+"=true")}}
			}
			report.Findings = append(report.Findings, inv.withFixes(item, finding))
		}
		if item.Warning != "" {
			finding := check.Forming(item.Nodes, item.Warning)
			if cure := inv.KubeletCure(item.Nodes); item.Changes() {
				finding.Fixes = []check.Fix{{Description: cure.Description, Command: cure.Command}}
			}
			report.Findings = append(report.Findings, inv.withFixes(item, finding))
		}
	}
	if inv.Unlisted != nil {
		report.Notes = []string{"pins were not checked: " + inv.Unlisted.Error()}
	}
	return report, err
}

// withFixes names the workload, and puts what pin --all does or advises before the finding's own fixes.
func (inv *Inventory) withFixes(item Item, finding check.Finding) check.Finding {
	if finding.Object = item.Object(); item.Namespace != inv.Target.Namespace && item.policy == nil {
		finding.Object += " in " + item.Namespace
	}
	var fixes []check.Fix
	if item.Changes() {
		description := "Give its pods their node's own resolver file; they restart"
		if item.Action == Unpin {
			description = "Take the pin out; its pods restart"
		}
		command := inv.Target.Upstreamsctl("pin", "--workload", item.String())
		if item.byPolicy || item.policy != nil {
			command = inv.Target.Upstreamsctl("pin", "--all")
		}
		fixes, finding.Cure = []check.Fix{{Description: description, Command: command}}, check.ByPins
	}
	for i, advice := range item.Advice {
		fix := check.Fix{Description: advice.Description, Command: advice.Command}
		if advice.YAML != "" {
			fix.Description, fix.Command = strings.Replace(fix.Description, "Add this", "Add what this prints", 1), inv.Target.Upstreamsctl("pin", "--workload", item.String(), "--dry-run")
		}
		if i == 0 {
			fix.Description = sentence(item.Reason) + " " + fix.Description
		}
		fixes = append(fixes, fix)
	}
	finding.Fixes = append(fixes, finding.Fixes...)
	return finding
}

func sentence(text string) string { return strings.ToUpper(text[:1]) + text[1:] + "." }
