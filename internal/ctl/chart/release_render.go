package chart

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/ctl/manifest"
)

// renderedName marks the errors whose lines are not the user's.
const renderedName = "the rendered chart"

// defaultCorefile is as much of the chart's own as the steps look at.
const defaultCorefile = ".:53 {\n    health {\n        lameduck 10s\n    }\n    forward . /etc/resolv.conf\n    reload\n}\n"

// defaultValues are those of the chart that the steps look at.
var defaultValues = map[string]any{
	"image":            map[string]any{"repository": "coredns/coredns"},
	"isClusterService": true,
	"deployment":       map[string]any{"enabled": true, "dnsPolicy": "Default"},
	"readinessProbe":   map[string]any{"enabled": true},
	"rollingUpdate":    map[string]any{"maxUnavailable": int64(1), "maxSurge": "25%"},
	"securityContext":  map[string]any{"capabilities": map[string]any{"drop": []any{"ALL"}, "add": []any{"NET_BIND_SERVICE"}}},
}

// releaseValues are the values that do not go into the pod as they are. Where the chart takes a number
// as well as a text, so do they.
type releaseValues struct {
	Image             givenImage        `json:"image"`
	Servers           []givenServer     `json:"servers"`
	ExtraConfig       map[string]plugin `json:"extraConfig"`
	ZoneFiles         []zoneFile        `json:"zoneFiles"`
	ExtraVolumes      []any             `json:"extraVolumes"`
	ExtraVolumeMounts []any             `json:"extraVolumeMounts"`
}

type givenImage struct {
	Repository string `json:"repository"`
	Tag        any    `json:"tag"`
}

type givenServer struct {
	Zones    []zone   `json:"zones"`
	Port     any      `json:"port"`
	HostPort any      `json:"hostPort"`
	Plugins  []plugin `json:"plugins"`
}

type zoneFile struct {
	Filename string `json:"filename"`
	Contents string `json:"contents"`
}

// corefile has a block for each server, and in it a directive for each plugin.
func (v releaseValues) corefile() string {
	if v.Servers == nil {
		return defaultCorefile
	}
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(v.ExtraConfig)) {
		fmt.Fprintln(&text, name+after(" ", v.ExtraConfig[name].Parameters))
	}
	for _, s := range v.Servers {
		var keys []string
		for _, z := range s.Zones {
			keys = append(keys, z.Scheme+cmp.Or(z.Zone, "."))
		}
		fmt.Fprintln(&text, cmp.Or(strings.Join(keys, " "), ".")+after(":", s.Port), "{")
		for _, p := range s.Plugins {
			text.WriteString("    " + p.Name + after(" ", p.Parameters))
			if p.ConfigBlock != "" {
				text.WriteString(" {\n        " + strings.ReplaceAll(p.ConfigBlock, "\n", "\n        ") + "\n    }")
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
func (r release) render(values map[string]any) (*manifest.Stream, error) {
	values = mergedValues(defaultValues, values)
	located := *r.Object // so that an error has the line of the values
	located.Object = mergedValues(r.Object.Object, map[string]any{"spec": map[string]any{"values": values}})
	var v releaseValues
	if err := located.Decode(&v, "spec", "values"); err != nil {
		return nil, err
	}
	if valueAt(values, "deployment.enabled") == false {
		return nil, r.Errorf("with deployment.enabled false, it runs no CoreDNS")
	}
	type fields = map[string]any
	labels := fields{"app": "coredns"}
	data := fields{"Corefile": v.corefile()}
	for _, file := range v.ZoneFiles {
		data[file.Filename] = file.Contents
	}
	container := fields{
		"name": "coredns", "args": []any{"-conf", "/etc/coredns/Corefile"}, "env": values["env"], "securityContext": values["securityContext"],
		"image": v.Image.Repository + after(":", v.Image.Tag), "imagePullPolicy": valueAt(values, "image.pullPolicy"),
		"volumeMounts": append(v.ExtraVolumeMounts, fields{"name": configVolume, "mountPath": "/etc/coredns"}),
	}
	if valueAt(values, "readinessProbe.enabled") == true {
		container["readinessProbe"] = fields{}
	}
	for _, s := range v.Servers {
		if s.HostPort != nil {
			container["ports"] = []any{fields{"hostPort": int64(1)}}
		}
	}
	pod := fields{
		"containers": []any{container}, "dnsConfig": valueAt(values, "deployment.dnsConfig"),
		"volumes": append(v.ExtraVolumes, fields{"name": configVolume, "configMap": fields{"name": r.GetName()}}),
	}
	if values["isClusterService"] == true {
		pod["dnsPolicy"] = valueAt(values, "deployment.dnsPolicy")
	}
	// The terms may be templates, so any of them counts as one against CoreDNS's own pods.
	const required = "requiredDuringSchedulingIgnoredDuringExecution"
	if terms, _ := valueAt(values, "affinity.podAntiAffinity."+required).([]any); len(terms) > 0 {
		pod["affinity"] = fields{"podAntiAffinity": fields{required: []any{fields{"labelSelector": fields{}}}}}
	}

	object := func(apiVersion, kind, key string, content fields) fields {
		return fields{"apiVersion": apiVersion, "kind": kind, "metadata": fields{"name": r.GetName()}, key: content}
	}
	return manifest.FromValues(renderedName,
		object("v1", "ConfigMap", "data", data),
		object("v1", "Service", "spec", fields{
			"selector": labels, "ports": []any{fields{"port": int64(53)}},
			"clusterIP": valueAt(values, "service.clusterIP"), "clusterIPs": valueAt(values, "service.clusterIPs"),
		}),
		object("apps/v1", "Deployment", "spec", fields{
			"strategy": fields{"rollingUpdate": values["rollingUpdate"]},
			"template": fields{"metadata": fields{"labels": labels, "annotations": values["podAnnotations"]}, "spec": pod},
		}))
}
