package chart

import (
	"fmt"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/ctl/manifest"
)

// defaultCorefile is as much of the chart's own as the steps look at.
const defaultCorefile = ".:53 {\n    health {\n        lameduck 10s\n    }\n    forward . /etc/resolv.conf\n    reload\n}\n"

// defaultValues are those of the chart that the steps look at.
var defaultValues = fields{
	"image":            fields{"repository": "coredns/coredns"},
	"isClusterService": true,
	"deployment":       fields{"dnsPolicy": "Default"},
	"rollingUpdate":    fields{"maxUnavailable": int64(1), "maxSurge": "25%"},
	"securityContext":  fields{"capabilities": fields{"drop": []any{"ALL"}, "add": []any{"NET_BIND_SERVICE"}}},
}

// server is an item of the chart's servers, from which it makes the Corefile and the ports. Where the chart
// takes a number as well as a text, so does this.
type server struct {
	HostPort any `json:"hostPort"`
	Plugins  []struct {
		Name        string `json:"name"`
		Parameters  any    `json:"parameters"`
		ConfigBlock string `json:"configBlock"`
	} `json:"plugins"`
}

func corefileOf(servers []server) string {
	if servers == nil {
		return defaultCorefile
	}
	var text strings.Builder
	for _, s := range servers {
		text.WriteString(". {\n") // no step looks at a block's zones
		for _, p := range s.Plugins {
			text.WriteString(p.Name + after(" ", p.Parameters))
			if p.ConfigBlock != "" {
				text.WriteString(" {\n" + p.ConfigBlock + "\n}")
			}
			text.WriteString("\n")
		}
		text.WriteString("}\n")
	}
	return text.String()
}

func after(separator string, value any) string {
	if value == nil || value == "" {
		return ""
	}
	return separator + fmt.Sprint(value)
}

// render gives as much of what the chart makes of some values as the steps look at.
func (r release) render(values fields) (*manifest.Stream, error) {
	var lists struct {
		Servers           []server `json:"servers"`
		ExtraVolumes      []any    `json:"extraVolumes"`
		ExtraVolumeMounts []any    `json:"extraVolumeMounts"`
	}
	located := *r.Object // so that an error has the line of the values
	located.Object = mergedValues(r.Object.Object, fields{"spec": fields{"values": values}})
	if err := located.Decode(&lists, "spec", "values"); err != nil {
		return nil, err
	}
	if valueAt(values, "deployment.enabled") == false {
		return nil, r.Errorf("with deployment.enabled false, it runs no CoreDNS")
	}
	container := fields{
		"name": "coredns", "args": []any{"-conf", "/etc/coredns/Corefile"}, "env": values["env"], "readinessProbe": fields{},
		"image":           after("", valueAt(values, "image.repository")) + after(":", valueAt(values, "image.tag")),
		"imagePullPolicy": valueAt(values, "image.pullPolicy"),
		"securityContext": values["securityContext"],
		"volumeMounts":    append(lists.ExtraVolumeMounts, fields{"name": configVolume, "mountPath": "/etc/coredns"}),
	}
	if slices.ContainsFunc(lists.Servers, func(s server) bool { return s.HostPort != nil }) {
		container["ports"] = []any{fields{"hostPort": int64(1)}}
	}
	pod := fields{
		"containers": []any{container}, "dnsConfig": valueAt(values, "deployment.dnsConfig"),
		"volumes": append(lists.ExtraVolumes, fields{"name": configVolume, "configMap": fields{"name": r.GetName()}}),
	}
	if values["isClusterService"] == true {
		pod["dnsPolicy"] = valueAt(values, "deployment.dnsPolicy")
	}
	// The terms may be templates, so any of them counts as one against CoreDNS's own pods.
	const required = "requiredDuringSchedulingIgnoredDuringExecution"
	if terms, _ := valueAt(values, "affinity.podAntiAffinity."+required).([]any); len(terms) > 0 {
		pod["affinity"] = fields{"podAntiAffinity": fields{required: []any{fields{"labelSelector": fields{}}}}}
	}

	labels := fields{"app": "coredns"}
	object := func(apiVersion, kind, key string, content fields) fields {
		return fields{"apiVersion": apiVersion, "kind": kind, "metadata": fields{"name": r.GetName()}, key: content}
	}
	return manifest.FromValues("the rendered chart",
		object("v1", "ConfigMap", "data", fields{"Corefile": corefileOf(lists.Servers)}),
		object("v1", "Service", "spec", fields{
			"selector": labels, "ports": []any{fields{"port": int64(53)}},
			"clusterIP": valueAt(values, "service.clusterIP"), "clusterIPs": valueAt(values, "service.clusterIPs"),
		}),
		object("apps/v1", "Deployment", "spec", fields{
			"strategy": fields{"rollingUpdate": values["rollingUpdate"]},
			"template": fields{"metadata": fields{"labels": labels, "annotations": values["podAnnotations"]}, "spec": pod},
		}))
}
