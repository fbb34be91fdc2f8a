<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
<title>{{ project.title }}: known slowdowns</title>
<id>{{ identity }}</id>
<author><name>{{ project.title }}</name></author>
<link href="{{ project.site_address }}slowdowns.html"/>
<link rel="self" href="{{ project.site_address }}slowdowns.xml"/>
<updated>{{ shown[0].link.batch.date }}</updated>
{% for each in shown %}
<entry>
<title>{{ each.slowdown.title | replace("`", "") }}: {{ each.sentence }}</title>
<id>{{ identity }}:{{ each.page }}</id>
<link href="{{ project.site_address }}{{ each.page }}.html"/>
<updated>{{ each.link.batch.date }}</updated>
<summary>{{ [each.slowdown.state, each.slowdown.cause, each.slowdown.remedy] | select | join(" ") }}</summary>
</entry>
{% endfor %}
</feed>
